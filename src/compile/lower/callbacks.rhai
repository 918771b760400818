// The array methods that take a function. Each is expanded where it is called, around the function
// that it is given, which gets as many of the arguments as it has parameters.
// None may `return`: in the plain form, that would leave the caller.

fn map(items, f) {
    let mapped = [];
    for (item, i) in items { mapped.push(f.call(item, i)); }
    mapped
}

fn filter(items, f) {
    let kept = [];
    for (item, i) in items { if f.call(item, i) { kept.push(item); } }
    kept
}

fn some(items, f) {
    (for (item, i) in items { if f.call(item, i) { break true; } }) ?? false
}

fn all(items, f) {
    (for (item, i) in items { if !f.call(item, i) { break false; } }) ?? true
}

fn find(items, f) {
    for (item, i) in items { if f.call(item, i) { break item; } }
}

fn index_of(items, f) {
    (for (item, i) in items { if f.call(item, i) { break i; } }) ?? -1
}

fn find_map(items, f) {
    for (item, i) in items {
        let found = f.call(item, i);
        if found != () { break found; }
    }
}

fn reduce(items, f) {
    reduce(items, f, ())
}

fn reduce(items, f, result) {
    for (item, i) in items { result = f.call(result, item, i); }
    result
}

fn zip(items, others, f) {
    let zipped = [];
    for i in 0..min(items.len(), others.len()) { zipped.push(f.call(items[i], others[i], i)); }
    zipped
}

// These change the array, and give the items that they removed.

fn retain(f) {
    let kept = [];
    let removed = [];
    for (item, i) in this { if f.call(item, i) { kept.push(item); } else { removed.push(item); } }
    this = kept;
    removed
}

fn drain(f) {
    let kept = this;
    this = kept.retain(f);
    kept
}

fn sort(f) { this = order(this, f); }
fn sort_by(f) { this = order(this, f); }
fn order_by(items, f) { order(items, f) }

// A stable merge sort. `f` says that its first argument comes first by a negative number, or by `true`.
fn order(items, f) {
    let length = items.len();
    let width = 1;
    while width < length {
        let merged = [];
        for start in range(0, length, 2 * width) {
            let middle = min(start + width, length);
            let end = min(middle + width, length);
            let left = start;
            let right = middle;
            while left < middle || right < end {
                let takes_right = left == middle || right < end && {
                    let answer = f.call(items[right], items[left]);
                    if type_of(answer) == "bool" { answer } else { answer < 0 }
                };
                if takes_right { merged.push(items[right]); right += 1; } else { merged.push(items[left]); left += 1; }
            }
        }
        items = merged;
        width *= 2;
    }
    items
}
