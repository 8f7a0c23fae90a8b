// Starts the page: the login if it is needed, then the shell.

import { get } from "./api.js";
import { login } from "./pages/login.js";
import { authorization, session } from "./session.js";
import { startShell } from "./shell.js";
import { applyTheme } from "./ui/theme.js";

applyTheme();
const known = authorization() && (await get("whoami").catch(() => null));
session.user = known || (await login());
startShell();
