// The API token. Where the browser refuses storage, it lasts until the page is closed.

const KEY = "peermix-token";

let token = withStorage((storage) => storage.getItem(KEY));

function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

export const currentToken = () => token;

export function keepToken(value) {
  token = value;
  withStorage((storage) => storage.setItem(KEY, value));
}

export function forgetToken() {
  // Another tab may have stored a newer token since.
  withStorage((storage) => storage.getItem(KEY) === token && storage.removeItem(KEY));
  token = null;
}
