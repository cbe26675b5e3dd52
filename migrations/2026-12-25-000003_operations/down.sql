drop table bustia.traffic, bustia.stream_progress, bustia.installation;
