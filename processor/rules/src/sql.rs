//! How the rules' types are written in PostgreSQL's wire format. Diesel wants these beside the types.

use chrono::{DateTime, Utc};
use diesel::data_types::PgTimestamp;
use diesel::deserialize::{self, FromSql};
use diesel::pg::{Pg, PgValue};
use diesel::serialize::{self, Output, ToSql};
use diesel::sql_types as sql;

use crate::link::Evidence;
use crate::party::{Key, PersonId};
use crate::time::Time;

/// For a newtype that is stored as what it wraps.
macro_rules! stored_as_inner {
    ($rust:ident($inner:ty) => $sql:ty) => {
        impl ToSql<$sql, Pg> for $rust {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
                ToSql::<$sql, Pg>::to_sql(&self.0, out)
            }
        }

        impl FromSql<$sql, Pg> for $rust {
            fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
                <$inner as FromSql<$sql, Pg>>::from_sql(value).map(Self)
            }
        }
    };
}

stored_as_inner!(Key(String) => sql::Text);
stored_as_inner!(PersonId(i64) => sql::BigInt);

impl ToSql<sql::Timestamptz, Pg> for Time {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        /// PostgreSQL counts microseconds from the year 2000.
        const SECONDS_TO_2000: i64 = 946_684_800;
        let time = PgTimestamp((self.0 - SECONDS_TO_2000) * 1_000_000);
        ToSql::<sql::Timestamptz, Pg>::to_sql(&time, &mut out.reborrow())
    }
}

impl FromSql<sql::Timestamptz, Pg> for Time {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        <DateTime<Utc> as FromSql<sql::Timestamptz, Pg>>::from_sql(value).map(Self::from)
    }
}

impl FromSql<sql::Text, Pg> for Evidence {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(str::from_utf8(value.as_bytes())?.parse()?)
    }
}
