// The API token. Where the browser refuses storage, it lasts until the page is closed.

import { remember, remembered } from "./storage.js";

const KEY = "peermix-token";

let token = remembered(KEY);

export const currentToken = () => token;

export function keepToken(value) {
  token = value;
  remember(KEY, value);
}

export function forgetToken() {
  if (remembered(KEY) === token) remember(KEY, null); // another tab may have stored a newer one since
  token = null;
}
