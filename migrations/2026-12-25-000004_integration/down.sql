drop table bustia.media, bustia.outbox, bustia.destinations;
