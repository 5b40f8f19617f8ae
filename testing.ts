export {
  type Responder,
  type ScriptedCall,
  type ScriptedModel,
  scriptedModel,
  type ScriptedReply,
} from "./core/testing/scripted.ts";
