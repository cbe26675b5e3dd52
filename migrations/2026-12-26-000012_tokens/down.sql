drop table bustia.tokens;
