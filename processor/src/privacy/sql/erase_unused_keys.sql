-- A key goes altogether, unless it has another holder of whom something is known.
with unused as (
    delete from bustia.identities i
    where key = any($key) and not exists (
        select from bustia.identities other
        where other.key = i.key and other.person <> $erased
          and (other.profile::text <> '{}'
               or exists (select from bustia.identities kin where kin.person = other.person and kin.key <> i.key)))
    returning key)
delete from bustia.links where key = any(array(select key from unused)) or other = any(array(select key from unused))
