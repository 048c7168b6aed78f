import { readFileSync, writeFileSync } from 'node:fs';
import { PAGE, withReference } from './config-reference.js';

writeFileSync(PAGE, withReference(readFileSync(PAGE, 'utf8')));
