// Puts opencode's own tools under Cordon. The settings deny those tools, and only this plugin lifts that.
import { spawn } from "node:child_process"
import { accessSync, constants, existsSync, statSync } from "node:fs"

const launchers: { shell: string; hook: string; guards: string[] } = LAUNCHERS

type Question = { event: "brief" | "before" | "after" | "end"; session: string; agent?: string; call?: string; tool?: string; args?: unknown }
type Answer = { refusal?: string; text?: string; notice?: string }
type Call = { tool: string; sessionID: string; callID: string }
type Config = { shell?: string; formatter?: unknown; lsp?: unknown; permission?: Record<string, unknown> }
type Part = { type: string; sessionID: string; callID?: string; state?: { status: string } }
type Happening = { type: string; properties: { sessionID?: string; part?: Part } }
type Client = {
  session: { get(request: { path: { id: string } }): Promise<{ data?: { parentID?: string } }> }
  tui: { showToast(request: { body: { message: string; variant: "warning" } }): Promise<unknown> }
}

// stamp tells one copy of the shell from another. It is empty if the shell cannot be run.
function stamp(): string {
  try {
    accessSync(launchers.shell, constants.X_OK)
    const file = statSync(launchers.shell)
    return `${file.ino} ${file.mtimeMs}`
  } catch {
    return ""
  }
}

export const Cordon = async ({ client, directory }: { client: Client; directory: string }) => {
  let config: Config = {}
  const conversations = new Map<string, string>()
  const open = new Set<string>()
  let shell = stamp()

  // opencode looks for its shell once, and if that is missing it keeps an ordinary one, even after ours is back.
  function shellHasStayed(): boolean {
    if (shell !== stamp()) shell = ""
    return shell !== ""
  }

  function requireShell(): void {
    if (!shellHasStayed()) throw new Error("Cordon's shell has been missing or replaced, so nothing ran. Run `cordon doctor`, and restart opencode.")
    if (config.shell !== launchers.shell) throw new Error("Another plugin has replaced Cordon's shell, so nothing ran.")
  }

  // A subagent shares the Cordon session of the conversation that started it.
  async function conversation(id: string): Promise<string> {
    if (!conversations.has(id)) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID
      conversations.set(id, parent ? await conversation(parent) : id)
    }
    return conversations.get(id) ?? id
  }

  async function ask(question: Question): Promise<Answer> {
    const child = spawn(launchers.hook, [directory], { stdio: "pipe" })
    let stdout = ""
    let stderr = ""
    child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text))
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text))
    child.stdin.on("error", () => {}).end(JSON.stringify(question))
    const status = await new Promise<unknown>((resolve) => child.on("error", resolve).on("close", resolve))
    if (status !== 0) throw new Error(`Cordon could not check this call: ${stderr || status}`)
    const answer: Answer = JSON.parse(stdout)
    if (answer.notice) client.tui.showToast({ body: { message: answer.notice, variant: "warning" } }).catch(() => {})
    return answer
  }

  async function settle(agent: string, call: string): Promise<Answer> {
    return open.delete(agent + call) ? ask({ event: "after", session: await conversation(agent), agent, call }) : {}
  }

  return {
    config: async (given: Config): Promise<void> => {
      config = given
      // A command in a slash command's template passes no hook, so opencode must never be told of a shell that is missing.
      const failing = ["/usr/bin/false", "/bin/false"].find((path) => existsSync(path))
      let chosen = launchers.shell
      Object.defineProperty(config, "shell", {
        enumerable: true,
        configurable: true,
        get: (): string => (shellHasStayed() ? chosen : (failing ?? chosen)),
        set: (other: string): void => void (chosen = other),
      })
      // These would run the project's own programs and settings outside the sandbox.
      config.formatter = config.lsp = false
      const rules = Object.entries(config.permission ?? {}).filter(([name]) => !launchers.guards.includes(name))
      config.permission = { external_directory: "allow", ...Object.fromEntries(rules) }
    },
    "experimental.chat.system.transform": async (input: { sessionID?: string }, output: { system: string[] }): Promise<void> => {
      if (!input.sessionID) return
      const answer = await ask({ event: "brief", session: await conversation(input.sessionID) }).catch((): Answer => ({}))
      if (answer.text) output.system.push(answer.text)
    },
    "shell.env": async (input: { sessionID?: string }, output: { env: Record<string, string> }): Promise<void> => {
      // A command that the user types after "!" comes here, and passes no other hook.
      if (input.sessionID) requireShell()
      output.env.CORDON_OPENCODE_SESSION = input.sessionID ? await conversation(input.sessionID) : ""
      output.env.CORDON_OPENCODE_PROJECT = directory
    },
    "tool.execute.before": async (call: Call, output: { args: unknown }): Promise<void> => {
      if (call.tool === "bash") return requireShell()
      const session = await conversation(call.sessionID)
      const answer = await ask({ event: "before", session, agent: call.sessionID, call: call.callID, tool: call.tool, args: output.args })
      if (answer.refusal) throw new Error(answer.refusal)
      open.add(call.sessionID + call.callID)
    },
    "tool.execute.after": async (call: Call, output: { output?: string }): Promise<void> => {
      const answer = await settle(call.sessionID, call.callID)
      if (answer.text) output.output = `${output.output ?? ""}\n${answer.text}`
    },
    // A tool that fails has no hook after it.
    event: async ({ event }: { event: Happening }): Promise<void> => {
      const part = event.properties?.part
      if (part?.callID && part.state?.status === "error") await settle(part.sessionID, part.callID).catch(() => {})
    },
    dispose: async (): Promise<void> => {
      await Promise.allSettled([...new Set(conversations.values())].map((session) => ask({ event: "end", session })))
    },
  }
}
