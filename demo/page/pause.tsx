import type { Interrupt } from "@ag-ui/client";
import { type SubmitEvent, useState } from "react";

type Values = Record<string, unknown>;

/** As much of JSON Schema as the desk's tools use. */
interface Schema {
  type?: string;
  enum?: string[];
  properties?: Record<string, Schema>;
}

interface Props {
  interrupt: Interrupt;
  onAnswer(answer: Values): void;
  onCancel(): void;
}

/** An approval or a question, as a form made from the interrupt's response schema. */
export function Pause({ interrupt, onAnswer, onCancel }: Props) {
  const { reason, message, responseSchema, metadata } = interrupt;
  // CopilotKit resumes once every open interrupt has its answer. One that is asked again is a new object.
  const [answered, setAnswered] = useState<Interrupt>();
  const isApproval = reason === "tool_call";
  const schema = responseSchema as Schema | undefined;
  const fields = Object.entries((isApproval ? schema?.properties?.editedArgs : schema)?.properties ?? {});
  const proposed: Values = metadata?.input ?? {};

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const values = Object.fromEntries(
      fields.map(([name, { type }]) => [name, type === "number" ? Number(form.get(name)) : form.get(name)]),
    );
    const edited = fields.some(([name]) => values[name] !== proposed[name]);
    setAnswered(interrupt);
    onAnswer(isApproval ? { approved: true, ...(edited && { editedArgs: values }) } : values);
  }

  function decline() {
    setAnswered(interrupt);
    if (isApproval) onAnswer({ approved: false });
    else onCancel();
  }

  return (
    <form className="pause" aria-label={isApproval ? "Approval" : "Question"} onSubmit={submit}>
      <fieldset disabled={answered === interrupt}>
        <legend>{message}</legend>
        {fields.map(([name, field]) => (
          <Field key={name} name={name} schema={field} initial={String(proposed[name] ?? "")} />
        ))}
        <button type="submit">{isApproval ? "Approve" : "Answer"}</button>
        <button type="button" onClick={decline}>
          {isApproval ? "Deny" : "Skip"}
        </button>
      </fieldset>
    </form>
  );
}

function Field({ name, schema, initial }: { name: string; schema: Schema; initial: string }) {
  const common = { name, defaultValue: initial, required: true };
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: either branch is the control
    <label>
      {name}
      {schema.enum ? (
        <select {...common}>
          {schema.enum.map((choice) => (
            <option key={choice}>{choice}</option>
          ))}
        </select>
      ) : (
        <input {...common} type={schema.type === "number" ? "number" : "text"} step="any" />
      )}
    </label>
  );
}
