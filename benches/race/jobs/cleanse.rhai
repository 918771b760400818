// The Luhn check: every second digit from the right is doubled, and all digits add up to a multiple of ten.
fn is_card_number(card) {
    let sum = 0;
    let doubled = card.len() % 2 == 0;
    for c in card {
        let n = c.to_int() - '0'.to_int();
        if doubled { n = if n < 5 { n * 2 } else { n * 2 - 9 }; }
        sum += n;
        doubled = !doubled;
    }
    sum % 10 == 0
}

let number = "";
for c in src.phone {
    if c in '0'..='9' { number += c; }
}
let names = src.name.split(", ");

dst.contact_id = src.contact_id;
dst.given = names[1];
dst.family = names[0].to_upper();
dst.email = src.email.trim().to_lower();
if number.len() == 10 { dst.phone = `+1${number}`; }
dst.card_ok = is_card_number(src.card);
