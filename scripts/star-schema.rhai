// Turns a sale into a fact. Key 0 is the dimension's unknown member.
dst.sale_id = src.sale_id;
dst.sold_on = src.sold_on;
dst.customer_key = lookup("customer", src.customer_id, src.sold_on) ?? 0;
dst.product_key = lookup("product", src.sku);
dst.amount = src.qty * src.price;
