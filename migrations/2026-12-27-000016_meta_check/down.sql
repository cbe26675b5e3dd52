drop table bustia.meta_check;
