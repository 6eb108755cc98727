export { CRDS, GATEWAY_API, startApiServer } from '../../../scripts/cluster/api-server.mjs';
