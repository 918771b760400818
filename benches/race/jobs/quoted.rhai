let lines = src.body.split("\n");

dst.ticket_id = src.ticket_id;
dst.author = src.author;
dst.subject = lines[0];
dst.lines = lines.len();
dst.refund = src.body.to_lower().contains("refund");
dst.body = src.body;
