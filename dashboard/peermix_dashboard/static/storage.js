// What the browser keeps between visits. Where it refuses, nothing is kept.

function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

export const remembered = (key) => withStorage((storage) => storage.getItem(key));

export const remember = (key, value) =>
  withStorage((storage) => (value === null ? storage.removeItem(key) : storage.setItem(key, value)));
