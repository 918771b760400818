let member = lookup("member", src.email.trim().to_lower());

dst.login_id = src.login_id;
dst.name = member?.name;
dst.plan = member?.plan ?? "guest";
