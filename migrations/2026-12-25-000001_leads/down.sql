drop table bustia.phone_sightings, bustia.identities, bustia.leads;
drop function bustia.pin_edited_columns;
