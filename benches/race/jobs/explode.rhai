for (item, i) in src.items.split(";") {
    let parts = item.split(":");
    dst.basket_id = src.basket_id;
    dst.customer_id = src.customer_id;
    dst.line = i + 1;
    dst.sku = parts[0];
    dst.qty = parts[1].to_int();
    emit();
}
