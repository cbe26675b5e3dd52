-- The `offset 0` keeps it to one look-up for each, however short the table was when it was last analysed.
delete from bustia.facts where id = any(array(
    select waiting.id from unnest($id, $made_at) shipped (id, made_at),
        lateral (select id from bustia.facts where id = shipped.id and made_at = shipped.made_at offset 0) waiting))
returning id
