drop function bustia.handled_by;
drop table bustia.handovers;
