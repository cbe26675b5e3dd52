-- The function also takes the one argument that it took before, so it can stay.
select;
