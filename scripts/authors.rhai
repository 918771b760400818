// The classic DTS example: one lookup gives one value, the other takes two parameters and gives two.
dst.title = src.title;
dst.last_name = lookup("last_name", src.author_id) ?? "UNKNOWN";

let contract = lookup("contract", src.author_id, src.publisher);
dst.royalty = contract?.royalty;
dst.signed = contract?[1];
