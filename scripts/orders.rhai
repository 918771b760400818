if src.qty < params.min_qty { skip(); }

let customer = lookup("customer", src.customer_id);
let product = lookup("product", src.sku);
let discount = if customer?.segment == "wholesale" && src.qty >= 10 { 0.1 } else { 0 };

dst.order_id = src.order_id;
dst.customer = customer?.name ?? "UNKNOWN";
dst.product = product.name;
dst.total = (src.qty * src.price * (1 - discount)).round(2);
