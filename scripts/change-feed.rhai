// A writing lookup gives the number of rows that it changed.
let changed = switch src.action {
    "I" => lookup("insert", src.sku, src.name, src.qty),
    "U" => lookup("update", src.sku, src.qty),
    "D" => lookup("delete", src.sku),
    _ => reject(`unknown action ${src.action}`),
};

dst.action = src.action;
dst.sku = src.sku;
dst.outcome = if changed == 0 { "not found" } else { "done" };

if changed > 0 {
    emit("audit", #{ line: row_number(), action: src.action, sku: src.sku });
}
