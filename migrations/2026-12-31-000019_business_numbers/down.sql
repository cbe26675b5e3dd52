drop table bustia.business_numbers;
