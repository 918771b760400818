if src.qty == 0 { skip(); }
let product = lookup("product", src.sku);

dst.order_id = src.order_id;
dst.order_date = src.order_date;
dst.country = src.country.to_upper();
dst.category = product.category;
dst.cents = src.qty * product.price_cents;
dst.note = src.note;
