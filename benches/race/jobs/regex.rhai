let parts = src.line.regex_groups(#"^(\S+) ([A-Z]+) (\S+) (\d{3}) (\d+)ms$"#);
if parts == () { skip(); }

dst.request_id = src.request_id;
dst.address = parts[1];
dst.method = parts[2];
dst.route = parts[3].regex_replace(#"/\d+"#, "/:id");
dst.status = parts[4];
dst.millis = parts[5];
dst.robot = src.agent.regex_match("(?i)bot|crawler|spider");
