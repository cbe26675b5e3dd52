alter table bustia.installation add last_pass text, add swept_to timestamptz;

comment on column bustia.installation.last_pass is 'The last whole pass that took erased words out of the log, as JSON.';
comment on column bustia.installation.swept_to is 'The horizon when retention was last applied to the log.';
