// Getting a token: from a sign-in link's single-use code, or from the form.

import { exchangeCode, explain, isUnauthorized } from "./api.js";
import { byId, showMessage } from "./dom.js";
import { keepToken } from "./token.js";

/** Uses up the code in the address, if there is one. Returns why it failed, or null. */
export async function signInByLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code === null) return null;
  history.replaceState(null, "", location.pathname);
  try {
    keepToken(await exchangeCode(code));
    return null;
  } catch (error) {
    return isUnauthorized(error) ? "That link has been used, or is not this coordinator’s." : explain(error);
  }
}

export function showSignIn(problem) {
  byId("sign-in").hidden = false;
  showMessage(byId("sign-in-error"), problem);
  byId("token").focus();
}

export function hideSignIn() {
  byId("sign-in").hidden = true;
}

export function onTokenEntered(callback) {
  byId("sign-in-form").addEventListener("submit", (event) => {
    event.preventDefault();
    keepToken(byId("token").value.trim());
    event.target.reset();
    callback();
  });
}
