// Asking the server, with the token that this tab was given.

const TOKEN = "sennit-token";
// A server that has frozen keeps its connections open.
const TIMEOUT_MS = 5000;

// A browser that blocks cookies throws here. The token then lasts until the page is loaded again.
function useStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let token = useStorage((storage) => storage.getItem(TOKEN));

export const hasToken = () => token !== null;

export function keepToken(given) {
  token = given;
  useStorage((storage) => storage.setItem(TOKEN, token));
}

export function forgetToken() {
  token = null;
  useStorage((storage) => storage.removeItem(TOKEN));
}

// Gives { status, text }, with the status 0 if no answer came. The address is relative, so the page
// also works behind a proxy that adds a prefix.
export async function ask(path) {
  const headers = hasToken() ? { Authorization: `Bearer ${token}` } : {};
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const reply = await fetch(`status/${path}`, { headers, signal });
    return { status: reply.status, text: await reply.text() };
  } catch {
    return { status: 0, text: "" };
  }
}
