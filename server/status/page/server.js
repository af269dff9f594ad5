// Asking the server, with the token that this tab was given.

const TOKEN = "sennit-token";
// A server that has frozen keeps its connections open.
const TIMEOUT_MS = 5000;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

// Gives { status, text }, with the status 0 if no answer came. The address is relative, so the page
// also works behind a proxy that adds a prefix.
export async function ask(path) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  try {
    const reply = await fetch(`status/${path}`, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: reply.status, text: await reply.text() };
  } catch {
    return { status: 0, text: "" };
  }
}
