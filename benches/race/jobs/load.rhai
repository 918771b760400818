let country = src.country.to_upper();

dst.order_id = src.order_id;
dst.market_key = lookup("market", country, src.currency);
dst.qty = src.qty;
dst.order_date = src.order_date;
