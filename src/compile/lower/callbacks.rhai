// The methods that take a function. Each is expanded where it is called, around the function that it
// is given, which gets as many of the arguments as it has parameters. `item.call(f, …)` binds `this`
// to the item, unless the function takes that as an argument.
// None may `return`: in the plain form, that would leave the caller.

fn map(items, f) {
    let mapped = [];
    for (item, i) in items { mapped.push(item.call(f, item, i)); }
    mapped
}

fn filter(items, f) {
    let kept = [];
    for (item, i) in items { if item.call(f, item, i) { kept.push(item); } }
    kept
}

fn some(items, f) {
    (for (item, i) in items { if item.call(f, item, i) { break true; } }) ?? false
}

fn all(items, f) {
    (for (item, i) in items { if !item.call(f, item, i) { break false; } }) ?? true
}

fn find(items, f) { find(items, f, 0) }
fn find(items, f, start) {
    let first = place_of(items, start);
    for (item, i) in items { if i >= first && item.call(f, item, i) { break item; } }
}

fn index_of(items, f) { index_of(items, f, 0) }
fn index_of(items, f, start) {
    let first = place_of(items, start);
    (for (item, i) in items { if i >= first && item.call(f, item, i) { break i; } }) ?? -1
}

fn find_map(items, f) { find_map(items, f, 0) }
fn find_map(items, f, start) {
    let first = place_of(items, start);
    for (item, i) in items {
        let found = if i >= first { item.call(f, item, i) };
        if found != () { break found; }
    }
}

fn place_of(items, start) {
    if start < 0 { start + items.len() } else { start }
}

fn reduce(items, f) { reduce(items, f, ()) }
fn reduce(items, f, result) {
    for (item, i) in items { result = item.call(f, result, item, i); }
    result
}

fn reduce_rev(items, f) { reduce_rev(items, f, ()) }
fn reduce_rev(items, f, result) {
    for i in range(items.len() - 1, -1, -1) {
        let item = items[i];
        result = item.call(f, result, item, i);
    }
    result
}

fn zip(items, others, f) {
    let zipped = [];
    for i in 0..min(items.len(), others.len()) { zipped.push(f.call(items[i], others[i], i)); }
    zipped
}

fn for_each(f) {
    for (item, i) in this {
        item.call(f, i);
        this[i] = item;
    }
}

fn dedup(f) {
    let kept = [];
    for item in this { if kept.is_empty() || !f.call(kept[-1], item) { kept.push(item); } }
    this = kept;
}

// `retain` and `drain` give the items that they removed.
fn retain(f) {
    let kept = [];
    let removed = [];
    for (item, i) in this { if item.call(f, item, i) { kept.push(item); } else { removed.push(item); } }
    this = kept;
    removed
}

fn drain(f) {
    let drained = this;
    this = drained.retain(f);
    drained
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

// The methods of maps, each named after that of arrays.

fn map_entries(entries, f) {
    let mapped = #{};
    for key in entries.keys() {
        let item = entries[key];
        mapped[key] = item.call(f, key, item);
    }
    mapped
}

fn filter_entries(entries, f) {
    entries.retain_entries(f);
    entries
}

fn retain_entries(f) {
    let kept = #{};
    let removed = #{};
    for key in this.keys() {
        let item = this[key];
        if item.call(f, key, item) { kept[key] = item; } else { removed[key] = item; }
    }
    this = kept;
    removed
}

fn drain_entries(f) {
    let drained = this;
    this = drained.retain_entries(f);
    drained
}
