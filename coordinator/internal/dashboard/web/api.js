export class Missing extends Error {}

// get reads the coordinator's JSON. The address is relative, so that a proxy may serve the pages under a prefix.
export async function get(path) {
  // fetch refuses an address that carries a password, which the page's own may.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const reply = await fetch(url, {signal: AbortSignal.timeout(10000)});
  if (reply.ok) return reply.json();
  const text = (await reply.text()).trim();
  throw reply.status === 404 ? new Missing(text) : new Error(text);
}
