dst.event_id = src.event_id;
let found = lookup("account", src.account_id);
dst.owner = found.owner;
dst.tier = found.tier;
