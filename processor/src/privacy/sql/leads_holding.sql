-- The leads of whoever held some identities, with those merged into them.
with living as (select person from unnest($key, $since, $until) held (key, since, until)
                join bustia.identities i on i.key = held.key and i.since < held.until and i.until > held.since and i.is_lead)
select id from bustia.leads where id in (select person from living)
union select id from bustia.leads where merged_into in (select person from living)
