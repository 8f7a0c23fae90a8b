// Who is signed in and which virtual hosts they see. It lasts as long as the browser's tab.

export const session = {
  /** @type {Api.User} */
  user: { name: "", tags: [] },
  /** @type {string[]} */
  vhosts: [],
};

export const authorization = () => sessionStorage.getItem("authorization");

/** @param {string} name @param {string} password */
export function rememberLogin(name, password) {
  const bytes = new TextEncoder().encode(`${name}:${password}`);
  sessionStorage.setItem("authorization", `Basic ${btoa(String.fromCharCode(...bytes))}`);
}

export const forgetLogin = () => sessionStorage.clear();

/** Reloads, so that nothing of this user's stays in memory. */
export function signOut() {
  forgetLogin();
  location.reload();
}

/** @param {string} tag */
export const may = (tag) => session.user.tags.some((held) => held === tag || held === "administrator");
