// Prices an order, less the customer's discount.
if src.qty == 0 { skip(); }

let customer = lookup("customer", src.customer_id);
let cents = src.qty * lookup("price", src.product_id);

dst.order_id = src.order_id;
dst.customer = customer?.name ?? "UNKNOWN";
dst.cents = cents * (100 - (customer?.discount ?? 0)) / 100;
dst.size = if cents >= 15000 { "large" } else { "small" };
