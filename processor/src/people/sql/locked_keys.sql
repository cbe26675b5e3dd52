-- The keys whose holder's lead another transaction has locked.
with held as (select key, person from bustia.identities where key = any($keys) and is_lead),
     free as (select id from bustia.leads where id = any(array(select person from held)) for no key update skip locked)
select key from held join bustia.leads on id = person where id not in (select id from free)
