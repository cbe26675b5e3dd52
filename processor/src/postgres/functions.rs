//! PostgreSQL's own functions, declared so that the DSL can call them.

use diesel::sql_types::*;

#[diesel::declare_sql_function]
extern "SQL" {
    fn coalesce<T: SingleValue + SqlType>(value: Nullable<T>, otherwise: T) -> T;
    #[sql_name = "coalesce"]
    fn first_known(value: Nullable<BigInt>, otherwise: Nullable<BigInt>) -> Nullable<BigInt>;
    fn least(one: Nullable<Timestamptz>, other: Nullable<Timestamptz>) -> Nullable<Timestamptz>;
    /// Where a value stands in a sorted array that holds it, by binary search.
    #[sql_name = "width_bucket"]
    fn place_in(value: Text, sorted: Array<Text>) -> Integer;
    #[sql_name = "length"]
    fn length_of_bytes(bytes: Nullable<Bytea>) -> Nullable<Integer>;
    #[sql_name = "substring"]
    fn part_of_bytes(bytes: Nullable<Bytea>, from: Integer, count: Integer) -> Nullable<Bytea>;
    #[sql_name = "bustia.incarnation"]
    fn incarnation() -> Text;
    #[sql_name = "bustia.handled_by"]
    fn handled_by(lead: BigInt, number: Text) -> Text;

    fn clock_timestamp() -> Timestamptz;
    fn set_config(name: Text, value: Text, is_local: Bool) -> Text;
    fn pg_try_advisory_lock(owner: Integer, lock: Integer) -> Bool;
    fn pg_advisory_unlock(owner: Integer, lock: Integer) -> Bool;
    // These return nothing, which diesel cannot say. Their result is never read.
    fn pg_notify(channel: Text, payload: Text) -> Text;
    fn pg_advisory_lock(owner: Integer, lock: Integer) -> Text;
    fn pg_advisory_xact_lock(owner: Integer, lock: Integer) -> Text;
    fn pg_advisory_xact_lock_shared(owner: Integer, lock: Integer) -> Text;
}
