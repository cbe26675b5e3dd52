//! `postgres/schema.rs` is written from the migrations. After changing them: `WRITE_SCHEMA=1 deploy/test fast schema`

use bustia_devkit::stack::programs;

use crate::testing::*;

const HEADING: &str = "//! The tables and views, for diesel. The test `schema` writes this from the migrations: do not edit it.\n";

/// A view has no key, so its first column stands in. PostgreSQL calls every column of a view nullable.
const TABLES: &str = r#"
    with types (name, diesel) as (values
             ('boolean', 'Bool'), ('smallint', 'Int2'), ('integer', 'Int4'), ('bigint', 'Int8'), ('text', 'Text'),
             ('bytea', 'Bytea'), ('json', 'Json'), ('jsonb', 'Jsonb'), ('timestamp with time zone', 'Timestamptz'),
             ('text[]', 'Array<Text>'), ('bigint[]', 'Array<Int8>'), ('int8multirange', 'Int8multirange')),
         relations as (select oid, relname from pg_class
                       where relnamespace = 'bustia'::regnamespace and relkind in ('r', 'v') and relname !~ 'diesel'),
         columns as (select attrelid, attnum, attname,
                            case when attnotnull then diesel else 'Nullable<' || diesel || '>' end as type
                     from pg_attribute left join types on name = format_type(atttypid, null)
                     where attnum > 0 and not attisdropped)
    select string_agg(format(E'\ndiesel::table! {\n    bustia.%s (%s) {\n%s    }\n}\n', relname,
               (select string_agg(attname, ', ' order by place)
                from unnest(coalesce((select conkey from pg_constraint where conrelid = r.oid and contype = 'p'), '{1}'))
                     with ordinality key (attnum, place)
                join columns using (attnum) where attrelid = r.oid),
               (select string_agg(format(E'        %s -> %s,\n', regexp_replace(attname, '^type$', 'r#type'), type), '' order by attnum)
                from columns where attrelid = r.oid)), '' order by relname)
           || format(E'\ndiesel::allow_tables_to_appear_in_same_query!(\n%s);\n', string_agg(format(E'    %s,\n', relname), '' order by relname))
    from relations r"#;

#[tokio::test]
async fn the_schema_that_diesel_checks_against_is_what_the_migrations_make() -> Outcome {
    let (stack, file) =
        (Stack::start().await?, programs::checkout().join("processor/src/postgres/schema.rs"));
    let made = [HEADING, &stack.sql(TABLES).await?].concat();
    if std::env::var_os("WRITE_SCHEMA").is_some() {
        std::fs::write(&file, &made)?;
    }
    itertools::assert_equal(std::fs::read_to_string(file)?.lines(), made.lines());
    Ok(())
}
