with change as (select * from unnest($key, $other, $evidence, $account, $at, $other_at, $last_at, $is_removed)
                              change (key, other, evidence, account, at, other_at, last_at, is_removed)),
     removed as (delete from bustia.links
                 where (key, other, evidence, account, at, other_at)
                    in (select key, other, evidence, account, at, other_at from change where is_removed))
insert into bustia.links (key, other, evidence, account, at, other_at, last_at)
select key, other, evidence, account, at, other_at, last_at from change where not is_removed
on conflict (key, other, evidence, account, at, other_at) do update set last_at = excluded.last_at
