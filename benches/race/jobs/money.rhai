let net = (src.qty * src.price * (1 - src.discount)).round(2);
let tax = (net * 0.19).round(2);
let due = src.issued.add_days(src.terms);

dst.invoice_id = src.invoice_id;
dst.period = src.issued.format("%Y-%m");
dst.net = net;
dst.tax = tax;
dst.gross = net + tax;
dst.due = due;
if src.paid != () { dst.days_late = max(days_between(due, src.paid), 0); }
