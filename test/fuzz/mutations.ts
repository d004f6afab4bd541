/** Small random changes to a JSON value or to bytes, which leave most of it as it was. */
import fc from "fast-check";

const nested = (depth) => Array.from({ length: depth }).reduce((inner) => ({ inner }), {});

const ODD_TEXT = ["", " ", "\0", "\ud800", "\r\n\r\ndata: {}", "__proto__", "constructor", "x".repeat(5000), "{", "[]"];
const ODD_VALUES = [null, true, 0, -1, 1e308, [], {}, [null], [[]], nested(200), JSON.parse('{"__proto__":{"a":1}}')];

export const oddText = fc.oneof(fc.constantFrom(...ODD_TEXT), fc.string({ unit: "binary", maxLength: 6 }));

const index = fc.noBias(fc.nat(100_000));

/** `words` are what the protocol's own enums and member names may be swapped for. */
export function mutations(words) {
  const word = fc.constantFrom(...words);
  const value = fc.oneof(fc.constantFrom(...ODD_VALUES), oddText, word, fc.jsonValue({ maxDepth: 2 }));
  const change = fc.constantFrom(...Object.keys(CHANGES));
  return fc.array(fc.record({ change, at: index, other: index, value, word }), { minLength: 1, maxLength: 4 });
}

const CHANGES = {
  replace: ({ holder, key }, { value }) => put(holder, key, value),
  remove: ({ holder, key }) => (Array.isArray(holder) ? holder.splice(key, 1) : delete holder[key]),
  add: ({ holder, key }, { word, value }) => insert(holder, Array.isArray(holder) ? key : word, value),
  repeat: ({ holder, key }, { other, word }) =>
    insert(holder, Array.isArray(holder) ? other % holder.length : word, holder[key]),
  /** Mixes up ids, roles and contents, which no random value would hit. */
  borrow({ holder, key }, { other }, places) {
    const kindOf = (name) => (/id$/i.test(name) ? "id" : name);
    const alike = places.filter((place) => kindOf(place.key) === kindOf(key));
    const from = alike[other % alike.length];
    put(holder, key, from.holder[from.key]);
  },
  shorten({ holder, key }, { other }) {
    if (holder[key]?.slice) put(holder, key, holder[key].slice(0, other % (holder[key].length + 1)));
  },
  reverse: ({ holder }) => Array.isArray(holder) && holder.reverse(),
};

export function mutate(original, steps) {
  const value = structuredClone(original);
  for (const step of steps) {
    const places = placesIn(value);
    if (places.length > 0) CHANGES[step.change](places[step.at % places.length], step, places);
  }
  return value;
}

function put(holder, key, value) {
  holder[key] = structuredClone(value);
}

function insert(holder, key, value) {
  if (Array.isArray(holder)) holder.splice(key, 0, structuredClone(value));
  else put(holder, key, value);
}

function placesIn(holder, depth = 0) {
  if (typeof holder !== "object" || holder === null || depth > 8) return [];
  return Object.keys(holder).flatMap((key) => [{ holder, key }, ...placesIn(holder[key], depth + 1)]);
}

export const byteDamage = fc.record({
  at: index,
  removed: fc.constantFrom(0, 1, 1, 4, Number.POSITIVE_INFINITY),
  inserted: fc.uint8Array({ maxLength: 4 }),
});

export function damage(bytes, { at, removed, inserted }) {
  const start = at % (bytes.length + 1);
  return Buffer.concat([bytes.subarray(0, start), inserted, bytes.subarray(start + removed)]);
}
