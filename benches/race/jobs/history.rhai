dst.sale_id = src.sale_id;
dst.day = src.day;
dst.cents = src.qty * lookup("price", src.item, src.day);
