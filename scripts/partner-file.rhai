// The source's types have dealt with spellings. What is left are the rules of the business.
if src.unit_price == () || src.unit_price <= 0 {
    reject("an article needs a price above zero");
}
dst.article = src.article_no.trim().to_upper();
dst.description = src.description.collapse_spaces();
dst.price = src.unit_price;
dst.stock = src.in_stock ?? 0;
dst.valid_from = src.valid_from;
