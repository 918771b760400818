if src.kind == "ping" { skip(); }

dst.id = src.id;
dst.kind = src.kind;
dst.name = src.visitor.name;
dst.country = src.visitor.country.to_upper();
dst.page = src.page;
dst.slow = src.millis > 3000;
dst.mobile = "mobile" in src.tags;
dst.tags = src.tags;
