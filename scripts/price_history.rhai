// The script does not know which step of the cascade found the customer.
let customer = lookup("customer", src.customer_id);

// The price in force on the day of the order.
let cents = lookup("price", src.sku, src.day);

dst.order_id = src.order_id;
dst.day = src.day;
dst.customer = customer?.name ?? "UNKNOWN";
dst.status = customer?.status;
dst.unit_cents = cents;
dst.total_cents = cents * src.qty;
