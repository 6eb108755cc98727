database:
  password: !env_var WIKI_PASSWORD
  store:
    kind: Secret
