import django.contrib.postgres.search
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
import pgvector.django.vector
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('traces', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        pgvector.django.VectorExtension(),
        migrations.CreateModel(
            name='ContextTemplate',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=49, unique=True, validators=[django.core.validators.RegexValidator('^[a-z0-9_-]{1,49}\\Z', 'Use 1 to 49 lower-case letters, digits, hyphens and underscores.')])),
                ('description', models.TextField(blank=True)),
                ('hooks', models.JSONField(blank=True, default=dict)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='LanguageModel',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='What assistants and limits call it.', max_length=49, unique=True, validators=[django.core.validators.RegexValidator('^[a-z0-9_-]{1,49}\\Z', 'Use 1 to 49 lower-case letters, digits, hyphens and underscores.')])),
                ('model', models.CharField(help_text='provider:name, with openai, anthropic or google as the provider; or local; or local: and a Hugging Face repository or a GGUF file.', max_length=200)),
                ('base_url', models.CharField(blank=True, help_text='With openai:NAME, any server that speaks Chat Completions.', max_length=500, validators=[django.core.validators.RegexValidator('^https?://[^\\s/@]+(/\\S*)?\\Z', 'Use an address like http://host:port/v1.')], verbose_name='base URL')),
                ('sealed_key', models.TextField(blank=True, editable=False)),
                ('context_window', models.PositiveIntegerField(blank=True, help_text="Tokens. Leave it empty unless the model's own figure is unknown or wrong.", null=True, validators=[django.core.validators.MinValueValidator(4096)])),
                ('is_default', models.BooleanField(default=False, help_text='Answers unless an assistant names another. Outranks ALYXLITE_MODEL.', verbose_name='default')),
            ],
            options={
                'verbose_name': 'model',
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Assistant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='One named default answers the conversations that name no assistant.', max_length=49, unique=True, validators=[django.core.validators.RegexValidator('^[a-z0-9_-]{1,49}\\Z', 'Use 1 to 49 lower-case letters, digits, hyphens and underscores.')])),
                ('model', models.CharField(blank=True, help_text="A model's name in admin, or provider:name. Empty is the default.", max_length=200)),
                ('instructions', models.TextField(blank=True, help_text="Added to the system prompt. What passes a quarter of the model's window is cut.", validators=[django.core.validators.MaxLengthValidator(20000)])),
                ('template', models.ForeignKey(blank=True, help_text='Empty is the one named default.', null=True, on_delete=django.db.models.deletion.PROTECT, to='agent.contexttemplate')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Conversation',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('title', models.CharField(blank=True, max_length=200)),
                ('is_workspace', models.BooleanField(default=False, help_text='Holds only the handles of an MCP client.')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('updated', models.DateTimeField(auto_now=True)),
                ('last_entry', models.PositiveIntegerField(default=0)),
                ('last_handle', models.PositiveIntegerField(default=0)),
                ('last_cursor', models.PositiveIntegerField(default=0)),
                ('assistant', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to='agent.assistant')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='conversations', to='traces.project')),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='LearnedWindow',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('model', models.CharField(max_length=300)),
                ('base_url', models.CharField(blank=True, max_length=500, verbose_name='base URL')),
                ('configured', models.PositiveIntegerField(help_text='Configuring another window starts afresh.')),
                ('window', models.PositiveIntegerField()),
                ('expires', models.DateTimeField(help_text='Set on a guess, where the provider stated no limit.', null=True)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('model', 'base_url', 'configured'), name='one_learned_window')],
            },
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('turn', 'Turn'), ('task', 'Task'), ('proposer', 'Proposer'), ('labeller', 'Labeller')], default='turn', max_length=10)),
                ('turn_id', models.UUIDField(db_index=True, help_text='The turn that it belongs to, which may be itself.')),
                ('parent_call', models.CharField(blank=True, help_text="The parent's tool call that started it.", max_length=30)),
                ('number', models.PositiveIntegerField(help_text="Among a conversation's turns, or a call's sub-agents.")),
                ('depth', models.PositiveSmallIntegerField(default=0)),
                ('question', models.TextField()),
                ('looking_at', models.TextField(blank=True)),
                ('setup', models.JSONField(help_text="The model, template, instructions and admin's limits that it began with.")),
                ('limits', models.JSONField(default=dict, help_text="Every limit, as derived for its model's window.")),
                ('status', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('waiting', 'Waiting'), ('needs_confirmation', 'Needs Confirmation'), ('done', 'Done'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='queued', max_length=20)),
                ('progress', models.JSONField(default=dict, help_text='Retries, repeats and send-backs so far.')),
                ('plan', models.JSONField(default=list)),
                ('steps', models.PositiveIntegerField(default=0)),
                ('input_tokens', models.BigIntegerField(default=0)),
                ('output_tokens', models.BigIntegerField(default=0)),
                ('returned_tokens', models.PositiveIntegerField(help_text='What of its findings its parent saw.', null=True)),
                ('activity', models.TextField(blank=True)),
                ('draft', models.TextField(blank=True, help_text='The reply as far as it has been streamed.')),
                ('revision', models.PositiveIntegerField(default=0, help_text='Grows with every change that a page shows.')),
                ('answer', models.TextField(blank=True)),
                ('citations', models.JSONField(default=list)),
                ('stopped_early', models.TextField(blank=True)),
                ('error', models.TextField(blank=True)),
                ('epoch', models.PositiveIntegerField(default=0)),
                ('lease_until', models.DateTimeField(null=True)),
                ('tries', models.PositiveSmallIntegerField(default=0, help_text='Claims since a step last ended.')),
                ('wake_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('filed', models.BooleanField(default=False, help_text='An ended turn has been embedded and traced.')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('finished', models.DateTimeField(null=True)),
                ('conversation', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='agent.conversation')),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='children', to='agent.run')),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='ModelCall',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('log', models.UUIDField()),
                ('last_seq', models.PositiveIntegerField(help_text="A step's request is its log folded up to this entry.")),
                ('purpose', models.CharField(choices=[('step', 'Step'), ('summary', 'Summary'), ('labels', 'Labels')], max_length=10)),
                ('model', models.CharField(max_length=300)),
                ('window', models.PositiveIntegerField()),
                ('room', models.PositiveIntegerField()),
                ('high_mark', models.PositiveIntegerField()),
                ('low_mark', models.PositiveIntegerField()),
                ('items', models.JSONField(help_text='seq, kind, state, tokens and size of each, in order.')),
                ('edits', models.JSONField(help_text='The Edits made since the request before it.')),
                ('request', models.TextField(blank=True, help_text='The HTTP body, byte for byte.')),
                ('estimated_tokens', models.PositiveIntegerField()),
                ('outcome', models.CharField(choices=[('sent', 'Sent'), ('ok', 'Ok'), ('failed', 'Failed')], default='sent', max_length=10)),
                ('error', models.TextField(blank=True)),
                ('reported_tokens', models.PositiveIntegerField(null=True)),
                ('cached_tokens', models.PositiveIntegerField(null=True)),
                ('output_tokens', models.PositiveIntegerField(null=True)),
                ('cost', models.FloatField(null=True)),
                ('calibration', models.JSONField(help_text='What the next estimate starts from.')),
                ('started', models.DateTimeField(auto_now_add=True)),
                ('seconds', models.FloatField(null=True)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='calls', to='agent.run')),
            ],
        ),
        migrations.CreateModel(
            name='Entry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('log', models.UUIDField(help_text="The conversation's id, or a sub-agent's for its own log.")),
                ('seq', models.PositiveIntegerField()),
                ('is_edit', models.BooleanField()),
                ('data', models.TextField(help_text='JSON, kept as text because jsonb reorders keys.')),
                ('view', models.TextField(blank=True, help_text='On an Edit, the log folded up to here, to start from.')),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('conversation', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='entries', to='agent.conversation')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='entries', to='agent.run')),
            ],
            options={
                'verbose_name_plural': 'entries',
            },
        ),
        migrations.CreateModel(
            name='Classification',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('call', models.CharField(max_length=30)),
                ('filter', models.TextField(blank=True)),
                ('name', models.CharField(max_length=100)),
                ('question', models.TextField()),
                ('labels', models.JSONField(default=list)),
                ('estimated_tokens', models.BigIntegerField()),
                ('confirmed', models.BooleanField()),
                ('total', models.PositiveIntegerField()),
                ('failed', models.PositiveIntegerField(default=0)),
                ('counts', models.JSONField(default=dict, help_text='Spans labelled so far, by label.')),
                ('examples', models.JSONField(default=dict, help_text='A few span ids for each label.')),
                ('run', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='classifications', to='agent.run')),
            ],
        ),
        migrations.CreateModel(
            name='Batch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('spans', models.JSONField(help_text='Pairs of trace id and span id.')),
                ('is_retry', models.BooleanField(default=False)),
                ('classification', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='batches', to='agent.classification')),
                ('labeller', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agent.run')),
            ],
            options={
                'verbose_name_plural': 'batches',
            },
        ),
        migrations.CreateModel(
            name='Cursor',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('tool', models.CharField(max_length=40)),
                ('place', models.TextField(help_text='JSON.')),
                ('conversation', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='cursors', to='agent.conversation')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('conversation', 'number'), name='one_cursor')],
            },
        ),
        migrations.CreateModel(
            name='Memory',
            fields=[
                ('entry', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='agent.entry')),
                ('log', models.UUIDField()),
                ('seq', models.PositiveIntegerField()),
                ('importance', models.FloatField()),
                ('digest', models.BigIntegerField(help_text='Of the text, so that a repeated step is recalled once.')),
                ('words', django.contrib.postgres.search.SearchVectorField()),
                ('embedding', pgvector.django.vector.VectorField(dimensions=384, null=True)),
            ],
            options={
                'verbose_name_plural': 'memories',
                'indexes': [models.Index(fields=['log', 'seq'], name='memories_in_order')],
            },
        ),
        migrations.CreateModel(
            name='Handle',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('source', models.CharField(max_length=300)),
                ('digest', models.CharField(max_length=64)),
                ('size', models.BigIntegerField(help_text='Bytes of JSON.')),
                ('compressed', models.BinaryField(help_text='An lz4 frame.')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('conversation', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='handles', to='agent.conversation')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('conversation', 'number'), name='one_handle')],
            },
        ),
        migrations.CreateModel(
            name='LimitSet',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('cell_chars', models.PositiveIntegerField(blank=True, help_text="Characters of a preview's cell. The middle of the rest is cut.", null=True, validators=[django.core.validators.MinValueValidator(40), django.core.validators.MaxValueValidator(10000)], verbose_name='cell width')),
                ('preview_rows', models.PositiveIntegerField(blank=True, help_text='The most rows on one page of a preview.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(200)], verbose_name='preview rows')),
                ('preview_tokens', models.PositiveIntegerField(blank=True, help_text='Rows are dropped to fit. At most the result budget.', null=True, validators=[django.core.validators.MinValueValidator(300), django.core.validators.MaxValueValidator(200000)], verbose_name='preview tokens')),
                ('result_tokens', models.PositiveIntegerField(blank=True, help_text="Tokens of any one result. At most half of a request's room.", null=True, validators=[django.core.validators.MinValueValidator(300), django.core.validators.MaxValueValidator(200000)], verbose_name='tool result budget')),
                ('handle_threshold', models.PositiveIntegerField(blank=True, help_text='A span, value or question above this many tokens becomes a handle.', null=True, validators=[django.core.validators.MinValueValidator(200), django.core.validators.MaxValueValidator(200000)], verbose_name='handle threshold')),
                ('handle_megabytes', models.PositiveIntegerField(blank=True, help_text='Megabytes in one handle, and so in one fetch_spans.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(500)], verbose_name='handle size')),
                ('quota_megabytes', models.PositiveIntegerField(blank=True, help_text='Megabytes in all the handles of one conversation.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100000)], verbose_name='handle quota')),
                ('jq_seconds', models.PositiveIntegerField(blank=True, help_text='Seconds for one call.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(600)], verbose_name='jq and grep time')),
                ('jq_megabytes', models.PositiveIntegerField(blank=True, help_text='Megabytes for one call.', null=True, validators=[django.core.validators.MinValueValidator(100), django.core.validators.MaxValueValidator(64000)], verbose_name='jq and grep memory')),
                ('reply_tokens', models.PositiveIntegerField(blank=True, help_text='Tokens kept for the reply. At most a quarter of the window.', null=True, validators=[django.core.validators.MinValueValidator(128), django.core.validators.MaxValueValidator(128000)], verbose_name='reply reserve')),
                ('high_mark', models.PositiveIntegerField(blank=True, help_text="Percent of a request's room at which pruning starts.", null=True, validators=[django.core.validators.MinValueValidator(10), django.core.validators.MaxValueValidator(100)], verbose_name='high mark')),
                ('low_mark', models.PositiveIntegerField(blank=True, help_text='Percent that pruning cuts to. A wider gap breaks the cache less often.', null=True, validators=[django.core.validators.MinValueValidator(5), django.core.validators.MaxValueValidator(95)], verbose_name='low mark')),
                ('recall_tokens', models.PositiveIntegerField(blank=True, help_text='Tokens brought back from the archive in one turn.', null=True, validators=[django.core.validators.MinValueValidator(50), django.core.validators.MaxValueValidator(50000)], verbose_name='recall budget')),
                ('turn_steps', models.PositiveIntegerField(blank=True, help_text='Model calls after which a turn gives its best answer so far.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(500)], verbose_name='steps a turn')),
                ('turn_tokens', models.PositiveIntegerField(blank=True, help_text="The same for tokens, not counting sub-agents'.", null=True, validators=[django.core.validators.MinValueValidator(1000), django.core.validators.MaxValueValidator(1000000000)], verbose_name='tokens a turn')),
                ('turns_per_user', models.PositiveIntegerField(blank=True, help_text='How many turns one user may have running.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000)], verbose_name='turns at once')),
                ('stall_seconds', models.PositiveIntegerField(blank=True, help_text='Seconds without a byte before a retry. Each retry doubles it.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(3600)], verbose_name='model silence')),
                ('tools', models.CharField(blank=True, help_text='The tools offered, separated by commas. Empty goes by the window.', max_length=500)),
                ('subagent_count', models.PositiveIntegerField(blank=True, help_text='The most sub-agents that one call starts.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)], verbose_name='fan-out')),
                ('subagent_depth', models.PositiveIntegerField(blank=True, help_text='1 lets only the assistant delegate; 0 turns sub-agents off.', null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(3)], verbose_name='depth')),
                ('subagent_steps', models.PositiveIntegerField(blank=True, help_text='Model calls after which it reports what it has.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(200)], verbose_name='steps a sub-agent')),
                ('subagent_tokens', models.PositiveIntegerField(blank=True, help_text='For all the sub-agents of one turn.', null=True, validators=[django.core.validators.MinValueValidator(1000), django.core.validators.MaxValueValidator(2000000000)], verbose_name='shared token budget')),
                ('finding_tokens', models.PositiveIntegerField(blank=True, help_text='Tokens that one sub-agent returns. The rest is a handle.', null=True, validators=[django.core.validators.MinValueValidator(50), django.core.validators.MaxValueValidator(20000)], verbose_name='findings')),
                ('subagent_model', models.CharField(blank=True, help_text="A cheaper model. Empty is the assistant's own.", max_length=200, verbose_name='sub-agent model')),
                ('confirm_tokens', models.PositiveIntegerField(blank=True, help_text='A classification of more tokens asks the user first.', null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(2000000000)], verbose_name='confirm above')),
                ('classify_spans', models.PositiveIntegerField(blank=True, help_text='The most spans that one classification reads.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000000)], verbose_name='spans to classify')),
                ('project', models.OneToOneField(blank=True, help_text='Empty applies to every project.', null=True, on_delete=django.db.models.deletion.CASCADE, to='traces.project')),
            ],
            options={
                'verbose_name': 'assistant limits',
                'verbose_name_plural': 'assistant limits',
                'constraints': [models.UniqueConstraint(fields=('project',), name='one_limit_set', nulls_distinct=False, violation_error_message='These limits exist already: change them instead.')],
            },
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['conversation', 'kind', 'number'], name='turns_in_order'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('status__in', ('queued', 'running', 'waiting', 'needs_confirmation'))), fields=['status'], name='active_runs'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('filed', False), ('kind', 'turn')), fields=['finished'], name='unfiled_turns'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(condition=models.Q(('kind', 'turn'), ('status__in', ('queued', 'running', 'waiting', 'needs_confirmation'))), fields=('conversation',), name='one_active_turn'),
        ),
        migrations.AddIndex(
            model_name='modelcall',
            index=models.Index(fields=['log', 'id'], name='calls_in_order'),
        ),
        migrations.AddIndex(
            model_name='entry',
            index=models.Index(fields=['log', 'seq'], name='entries_in_order'),
        ),
        migrations.AddConstraint(
            model_name='entry',
            constraint=models.UniqueConstraint(fields=('conversation', 'seq'), name='one_entry'),
        ),
        migrations.AddConstraint(
            model_name='classification',
            constraint=models.UniqueConstraint(fields=('run', 'call'), name='one_classification'),
        ),
    ]
