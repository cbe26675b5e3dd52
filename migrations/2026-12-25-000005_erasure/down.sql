drop table bustia.media_trash, bustia.erased_marks, bustia.erasures, bustia.erasure_keys;
