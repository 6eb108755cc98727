import { InvalidArgumentError, Option } from 'commander';
import { CONTROLLER_NAME } from '../controller/resources/names.ts';

/** The rule for a GatewayClass's `controllerName`. No class could have another name, and no status could carry it. */
const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const PATTERN = new RegExp(`^${LABEL}(\\.${LABEL})*/[\\w/.~%!$&'()*+,;=:-]+$`);
const MAX_LENGTH = 253;

export function controllerNameOption(description: string): Option {
  return new Option('--controller-name <name>', description).argParser(parseControllerName).default(CONTROLLER_NAME);
}

function parseControllerName(text: string): string {
  if (text.length <= MAX_LENGTH && PATTERN.test(text)) return text;
  throw new InvalidArgumentError(
    `Give a lower-case domain and a path, such as example.com/internal, in up to ${MAX_LENGTH} characters.`,
  );
}
