drop table bustia.archive;
