sources += files('config.c', 'cron.c', 'defaults.c', 'document.c', 'environment.c', 'files.c', 'inifile.c',
                 'lookup.c', 'row_settings.c', 'rules.c', 'secret_list.c', 'settings.c', 'shared_paths.c',
                 'sources.c', 'token_access.c', 'tokens.c', 'variables.c')
