if src.qty == 0 { skip(); }

let product = lookup("product", src.sku);
let buyer = lookup("buyer", src.customer_id);
let cents = product.price_cents * src.qty;
if src.qty >= 10 && buyer?.segment == "trade" { cents = cents * 9 / 10; }

dst.order_id = src.order_id;
dst.order_date = src.order_date;
dst.customer = buyer?.name ?? "(nobody)";
dst.segment = buyer?.segment ?? "other";
dst.region = lookup("region", src.country.to_upper());
dst.category = product.category;
dst.cents = cents;
dst.note = src.note;
