let rate = lookup("rate", src.currency, src.order_date);

dst.order_id = src.order_id;
dst.order_date = src.order_date;
dst.currency = src.currency;
dst.value_ppm = rate * src.qty;
